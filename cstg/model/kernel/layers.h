/* One layer, forward and backward. */

INLINE vec clamp(vec a, float low, float high) { return at_most(at_least(a, splat(low)), splat(high)); }
INLINE vec bounded_exp(vec a) { return exponential(clamp(a, -60, 60)); }
INLINE vec sigmoid(vec a) { return 1 / (1 + bounded_exp(-a)); }

/* Applies layer l to so many rows. A narrow layer leaves its bias to the caller. It ends without a barrier. */
FUNCTION void forward(const Work *w, idx l, const float *in, idx rows, int relu) {
    const Layer layer = w->launch->layers[l];
    const idx wi = PAD(layer.inputs), wo = PAD(layer.outputs);
    const float *matrix = w->params + layer.start;
    if (layer.narrow) {
        const Product p = {OUT(l), layer.outputs, rows, PAD(w->rows), matrix, wi, 1, layer.inputs, in, wi};
        const Finish plainly = {0, 0, 0, 0};
        multiply_transposed(p, plainly);
    } else {
        const Product p = {OUT(l), rows, wo, wo, in, wi, 1, layer.inputs, matrix, wo};
        const Finish biased = {w->params + layer.bias_start, 0, relu, 0};
        multiply(p, biased);
    }
}

/* Writes the gradient of layer l's matrix and bias, from that of its output. It ends without a barrier. */
FUNCTION void differentiate_layer(const Work *w, idx l, const float *in, idx rows) {
    const Layer layer = w->launch->layers[l];
    const idx wi = PAD(layer.inputs), wo = PAD(layer.outputs), wr = PAD(w->rows);
    const float *d_out = D_OUT(l);
    float *d_matrix = FLOATS(gradient) + layer.start, *d_bias = FLOATS(gradient) + layer.bias_start;
    const Finish plainly = {0, 0, 0, 0};
    if (layer.narrow) {
        const Product p = {d_matrix, layer.outputs, wi, wi, d_out, wr, 1, rows, in, wi};
        multiply(p, plainly);
        EACH(o, layer.outputs) {
            vec sum = splat(0);
            for (idx r = 0; r < rows; r += V) sum += AT(d_out + o * wr + r);
            d_bias[o] = total(sum);
        }
    } else {
        const Product p = {d_matrix, layer.inputs, wo, wo, in, 1, wi, rows, d_out, wo};
        const Product column_sums = {d_bias, 1, wo, wo, FLOATS(present), 0, 1, rows, d_out, wo};
        multiply(p, plainly);
        multiply(column_sums, plainly);
    }
}

/* Takes the gradient of layer l's output back to its input. */
FUNCTION void backward(const Work *w, idx l, float *d_in, idx rows, Finish finish) {
    const Layer layer = w->launch->layers[l];
    const idx wi = PAD(layer.inputs), wo = PAD(layer.outputs);
    const float *matrix = w->params + layer.start;
    if (layer.narrow) {
        const Product p = {d_in, rows, wi, wi, D_OUT(l), 1, PAD(w->rows), layer.outputs, matrix, wi};
        multiply(p, finish);
    } else {
        const Product p = {d_in, rows, layer.inputs, wi, D_OUT(l), wo, 1, layer.outputs, matrix, wo};
        multiply_transposed(p, finish);
    }
    BARRIER;
}
