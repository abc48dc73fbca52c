/* What the kernels are given. launch.py mirrors these structs, field for field.
 *
 * Matrices are row-major, with rows padded by zeros to a multiple of 16 floats (see layout.py). A narrow layer's
 * matrix is transposed, and so are its outputs: each is a row, with a place for every row of the batch.
 */
#define PAD(n) (((n) + 15) & ~15)

enum { PLAIN, COUNT, COX }; /* the losses of layout.py */

/* `start`, `bias_start` and `end` are places in the parameters; `out` and `d_out` are places in the scratch. */
typedef struct { int inputs, outputs, start, bias_start, end, narrow, out, d_out; } Layer;

/* Where each array lies in one member's scratch. launch.py says what they hold. */
typedef struct {
    int row, window, context, slot, distinct, repeats, seen, present, y, z, x, gated, factor;
    int risk, hazard, losses, costs, gradient;
} Places;

typedef struct {
    float *state; /* the parameters, and then Adam's two moments */
    const int *train, *validation, *columns, *gate_of;
    const float *x, *y, *centre, *scale, *costs, *offset; /* the offset may be null */
    unsigned long long key;
    int train_count, validation_count, table_columns;
    int unmoved; /* so many of its first columns are the first of x */
    float y_centre, y_scale, penalty, dispersion;
} Member;

typedef struct {
    const Layer *layers;
    const Member *members;
    const int *active, *context_of;
    const float *contexts, *noise;
    const float *plan, *rates, *decays; /* as in engine.Stage, like `hard`, `first_step` and `rows` */
    float *scratch;                     /* null if it is on chip */
    double *objectives;                 /* one for each active member */
    int active_count, hard, first_step, steps, rows;
    int gate, weight, intercept, predictor, last; /* places in the list of layers; -1 for a head that is not there */
    int gates, columns, size, graded, classes, loss;
    int y_columns, noise_mask, scratch_size, state_on_chip;
    float sigma, clip, beta1, beta2;
    Places at;
} Launch;

/* One member at work on a batch of `rows`, which has so many distinct `contexts`. */
typedef struct {
    const Launch *launch;
    const Member *member;
    float *params, *scratch;
    idx rows, contexts;
} Work;

#define FLOATS(name) (w->scratch + w->launch->at.name)
#define INTS(name) ((int *)FLOATS(name))
#define OUT(layer) (w->scratch + w->launch->layers[layer].out)
#define D_OUT(layer) (w->scratch + w->launch->layers[layer].d_out)

/* Rows c[i] of `width` floats, which lie `c_row` apart, from rows a[i] of `depth` floats and a matrix b. */
typedef struct {
    float *c;
    idx rows, width, c_row;
    const float *a;
    idx a_row, a_step, depth; /* a[i][k] is a[i * a_row + k * a_step] */
    const float *b;
    idx b_row;
} Product;

/* How a product is finished, in this order: a bias or the old value is added, and a ReLU is applied. */
typedef struct {
    const float *bias;
    int add, relu;
    const float *alive; /* the output of a ReLU, laid out as c: where it is 0, so is the result */
} Finish;
