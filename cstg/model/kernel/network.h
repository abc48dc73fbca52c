/* The c-STG network, forward and backward. The hypernetwork sees each distinct context of the batch once. */

/* What layer l is applied to. */
INLINE float *input_of(const Work *w, idx l) {
    const Launch *s = w->launch;
    if (l == s->predictor) return FLOATS(gated);
    if (l > s->gate && l < s->predictor) l = s->gate; /* the heads share one input */
    return l ? OUT(l - 1) : FLOATS(z);
}

/* Turns the gate head's output into the gates' means or, if they are hard, into the gates. */
FUNCTION void open_gates(const Work *w) {
    const int hard = w->launch->hard, graded = w->launch->graded;
    float *mu = OUT(w->launch->gate);
    EACH_VECTOR(j, w->contexts * PAD(w->launch->gates)) {
        const vec odds = AT(mu + j);
        if (!hard) AT(mu + j) = sigmoid(odds);
        else if (graded) AT(mu + j) = only(odds > 0, 2 * sigmoid(odds) - 1);
        else AT(mu + j) = only(odds > 0, splat(1));
    }
    BARRIER;
}

/* Multiplies each value by its gate and weight. They are `spread` if some gate has several columns. */
FUNCTION void apply_gates(const Work *w) {
    const Launch *s = w->launch;
    const idx wd = PAD(s->gates), wp = PAD(s->columns);
    const int hard = s->hard, weighted = s->weight >= 0, spread = s->columns != s->gates;
    const int *slot = INTS(slot), *window = INTS(window), *gate_of = w->member->gate_of;
    const float *mu = OUT(s->gate), *weight = weighted ? OUT(s->weight) : 0, *ring = s->noise, *x = FLOATS(x);
    float *factor = FLOATS(factor), *gated = FLOATS(gated);
    EACH_ROW(r, w->rows) {
        const idx at = slot[r] * wd;
        const float *noise = ring + window[r];
        VECTORS_ACROSS(j, wd) {
            vec gate = AT(mu + at + j);
            if (!hard) gate = clamp(gate + AT(noise + j), 0, 1);
            if (weighted) gate *= AT(weight + at + j);
            if (spread) AT(factor + r * wd + j) = gate;
            else AT(gated + r * wp + j) = gate * AT(x + r * wp + j);
        }
    }
    BARRIER;
    if (!spread) return;
    EACH_ROW(r, w->rows)
        VECTORS_ACROSS(j, wp) AT(gated + r * wp + j) = AT(x + r * wp + j) * pick(factor + r * wd, gate_of + j);
    BARRIER;
}

/* Adds the biases, the context's intercept and the offset to the output. */
FUNCTION void complete_output(const Work *w) {
    const Launch *s = w->launch;
    const Member *m = w->member;
    const idx outputs = s->layers[s->last].outputs, wr = PAD(w->rows);
    const int *slot = INTS(slot), *row = INTS(row);
    for (idx o = 0; o < outputs; o++) {
        float *out = OUT(s->last) + o * wr, bias = w->params[s->layers[s->last].bias_start + o];
        if (s->intercept >= 0) {
            const float *intercept = OUT(s->intercept) + o * wr;
            bias += w->params[s->layers[s->intercept].bias_start + o];
            EACH(r, w->rows) out[r] += intercept[slot[r]];
        }
        if (m->offset) EACH(r, w->rows) out[r] += m->y_scale * m->offset[(long long)row[r] * outputs + o];
        EACH_VECTOR(r, wr) AT(out + r) += bias;
    }
    BARRIER;
}

FUNCTION void predict(const Work *w) {
    const Launch *s = w->launch;
    for (idx l = 0; l <= s->last; l++) {
        const int is_head = l >= s->gate && l < s->predictor;
        if (l == s->predictor) open_gates(w), apply_gates(w);
        forward(w, l, input_of(w, l), l < s->predictor ? w->contexts : w->rows, !is_head && l < s->last);
        if (!is_head || l == s->predictor - 1) BARRIER;
    }
    complete_output(w);
}

/* From the gradient of the gated values to that of each gate's factor, where gates are spread. */
FUNCTION void sum_by_gate(const Work *w) {
    const idx wd = PAD(w->launch->gates), wp = PAD(w->launch->columns);
    const float *d_gated = FLOATS(gated), *x = FLOATS(x);
    float *d_factor = FLOATS(factor);
    EACH_VECTOR(j, w->rows * wd) AT(d_factor + j) = splat(0);
    BARRIER;
    for (idx j = 0; j < w->launch->columns; j++) {
        const idx gate = w->member->gate_of[j];
        EACH(r, w->rows) d_factor[r * wd + gate] += d_gated[r * wp + j] * x[r * wp + j];
    }
    BARRIER;
}

/* From the gradients of the rows to those of the gates, the weights and the intercepts of their contexts. */
FUNCTION void sum_by_context(const Work *w) {
    const Launch *s = w->launch;
    const idx wd = PAD(s->gates), wr = PAD(w->rows), outputs = s->intercept >= 0 ? s->layers[s->last].outputs : 0;
    const int hard = s->hard, graded = s->graded, weighted = s->weight >= 0, spread = s->columns != s->gates;
    const int *slot = INTS(slot), *window = INTS(window);
    const float *mu = OUT(s->gate), *weight = weighted ? OUT(s->weight) : 0, *ring = s->noise, *x = FLOATS(x);
    const float *d_in = spread ? FLOATS(factor) : FLOATS(gated), *d_out = D_OUT(s->last);
    float *d_mu = D_OUT(s->gate), *d_weight = weighted ? D_OUT(s->weight) : 0;
    float *d_intercept = outputs ? D_OUT(s->intercept) : 0;
    EACH_VECTOR(j, w->contexts * wd) AT(d_mu + j) = splat(0);
    if (weighted) EACH_VECTOR(j, w->contexts * wd) AT(d_weight + j) = splat(0);
    EACH_VECTOR(j, outputs * wr) AT(d_intercept + j) = splat(0);
    BARRIER;
    for (idx r = 0, rows = w->rows; r < rows; r++) {
        if (!OWNS_ROW(slot[r])) continue;
        const idx at = slot[r] * wd;
        const float *noise = ring + window[r];
        VECTORS_ACROSS(j, wd) {
            vec d = AT(d_in + r * wd + j), gate = AT(mu + at + j);
            if (!spread) d *= AT(x + r * wd + j);
            vec d_gate = d;
            if (weighted) d_gate *= AT(weight + at + j);
            if (!hard) {
                const vec raw = gate + AT(noise + j);
                gate = clamp(raw, 0, 1);
                AT(d_mu + at + j) += only(gate == raw, d_gate);
            } else if (graded) {
                AT(d_mu + at + j) += only(gate > 0, d_gate * (1 - gate * gate) * 0.5f);
            }
            if (weighted) AT(d_weight + at + j) += d * gate;
        }
        ACROSS(o, outputs) d_intercept[o * wr + slot[r]] += d_out[o * wr + r];
    }
    BARRIER;
}

/* Adds the penalty's gradient to that of the noisy gates' means, and takes both back through the sigmoid. */
FUNCTION void penalise(const Work *w, float penalty) {
    const Launch *s = w->launch;
    const idx wd = PAD(s->gates);
    const float slope = penalty * 0.39894228f / s->sigma / w->rows, curve = -0.5f / (s->sigma * s->sigma);
    const float *means = OUT(s->gate), *costs = w->member->costs;
    float *d_mu = D_OUT(s->gate);
    EACH_ROW(u, w->contexts) {
        const float share = slope * INTS(repeats)[u];
        VECTORS_ACROSS(j, wd) {
            const vec mu = AT(means + u * wd + j);
            const vec d_cost = share * AT(costs + j) * exponential(curve * mu * mu);
            AT(d_mu + u * wd + j) = (AT(d_mu + u * wd + j) + d_cost) * mu * (1 - mu);
        }
    }
    BARRIER;
}

/* From the gradient at the output to that of every layer that trains. */
FUNCTION void differentiate(const Work *w, float penalty) {
    const Launch *s = w->launch;
    for (idx l = s->last; l >= s->predictor; l--) {
        float *in = input_of(w, l); /* its gradient takes its place */
        const Finish finish = {0, 0, 0, l > s->predictor ? in : 0};
        differentiate_layer(w, l, in, w->rows);
        BARRIER;
        backward(w, l, in, w->rows, finish);
    }
    if (s->columns != s->gates) sum_by_gate(w);
    sum_by_context(w);
    if (!s->hard) penalise(w, penalty);
    /* Hard gates freeze the trunk and, unless they are graded, the gate head. */
    const idx lowest = s->hard ? s->gate + !s->graded : 0;
    for (idx l = s->predictor - 1; l >= lowest; l--) {
        const idx below = (l < s->gate ? l : s->gate) - 1;
        const Finish finish = {0, l >= s->gate && l < s->predictor - 1, 0, input_of(w, l)};
        differentiate_layer(w, l, input_of(w, l), w->contexts);
        if (below >= lowest) backward(w, l, D_OUT(below), w->contexts, finish);
    }
    BARRIER;
}
