/* Matrix products on a CPU, in tiles whose sums stay in registers. */

#define TALLEST (V == 16 ? 8 : 6) /* rows of a tile that is two vectors wide */
#define DEEPEST_TURN 128

/* The even or odd floats of a and b within each block of four, and their even or odd blocks. */
#if V == 4
#define FLOATS_FROM(k) k, k + 2, k + 4, k + 6
#define BLOCKS_FROM(k) 0, 0, 0, 0
#elif V == 8
#define FLOATS_FROM(k) k, k + 2, k + 8, k + 10, k + 4, k + 6, k + 12, k + 14
#define BLOCKS_FROM(k) BLOCK(k), BLOCK(k + 2)
#else
#define FOUR(k) k, k + 2, k + 16, k + 18
#define FLOATS_FROM(k) FOUR(k), FOUR(k + 4), FOUR(k + 8), FOUR(k + 12)
#define BLOCKS_FROM(k) BLOCK(k), BLOCK(k + 2), BLOCK(k + 4), BLOCK(k + 6)
#endif
#define BLOCK(k) 4 * (k), 4 * (k) + 1, 4 * (k) + 2, 4 * (k) + 3
#ifdef __clang__
#define SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define SHUFFLE(a, b, ...) __builtin_shuffle(a, b, (mask){__VA_ARGS__})
#endif
#define UNROLLED _Pragma("GCC unroll 16")

/* Taking the evens and odds of neighbouring vectors, in rounds 1, 2, 4 and so on up to V, transposes V vectors. */
#define ALTERNATE(a, b, round, k) ((round) < 4 ? SHUFFLE(a, b, FLOATS_FROM(k)) : SHUFFLE(a, b, BLOCKS_FROM(k)))
INLINE vec evens(vec a, vec b, int round) { return ALTERNATE(a, b, round, 0); }
INLINE vec odds(vec a, vec b, int round) { return ALTERNATE(a, b, round, 1); }

INLINE void transpose(vec *v) {
    UNROLLED for (int round = 1; round < V; round *= 2) {
        vec old[V];
        UNROLLED for (int i = 0; i < V; i++) old[i] = v[i];
        UNROLLED for (int i = 0; i < V / 2; i++) {
            v[i] = evens(old[2 * i], old[2 * i + 1], round);
            v[i + V / 2] = odds(old[2 * i], old[2 * i + 1], round);
        }
    }
}

/* The totals of V vectors, as one vector. */
INLINE vec totals(vec *v) {
    UNROLLED for (int round = 1; round < V; round *= 2)
        UNROLLED for (int i = 0; i < V / 2 / round; i++)
            v[i] = evens(v[2 * i], v[2 * i + 1], round) + odds(v[2 * i], v[2 * i + 1], round);
    return v[0];
}

/* Finishes and stores the sums of a tile, which begins at c[place] and in the given column. */
INLINE void store(const Product *p, const Finish *f, vec sum[][2], idx place, idx column, const int rows,
                  const int vectors) {
#define WHOLE_TILE UNROLLED for (int i = 0; i < rows; i++) UNROLLED for (int j = 0; j < vectors; j++)
    const idx c_row = p->c_row;
    float *c = p->c + place;
    if (f->bias) WHOLE_TILE sum[i][j] += AT(f->bias + column + j * V);
    if (f->add) WHOLE_TILE sum[i][j] += AT(c + i * c_row + j * V);
    if (f->relu) WHOLE_TILE sum[i][j] = at_least(sum[i][j], splat(0));
    if (f->alive) WHOLE_TILE sum[i][j] = only(AT(f->alive + place + i * c_row + j * V) > 0, sum[i][j]);
    WHOLE_TILE AT(c + i * c_row + j * V) = sum[i][j];
}

/* b points at the tile's own columns. A single row takes four partial sums, or each would wait for the last. */
INLINE void tile(const Product *p, const Finish *f, const float *b, idx b_row, idx row, idx column, const int rows,
                 const int vectors) {
    const idx a_row = p->a_row, a_step = p->a_step;
    const float *a = p->a + row * a_row;
    idx left = p->depth;
    vec sum[8][2] = {{{0}}};
    if (rows == 1) {
        for (; left >= 4; left -= 4, a += 4 * a_step, b += 4 * b_row)
            UNROLLED for (int k = 0; k < 4; k++)
                UNROLLED for (int j = 0; j < vectors; j++) sum[k][j] += a[k * a_step] * AT(b + k * b_row + j * V);
        UNROLLED for (int j = 0; j < vectors; j++) sum[0][j] = (sum[0][j] + sum[1][j]) + (sum[2][j] + sum[3][j]);
    }
    for (; left; left--, a += a_step, b += b_row) WHOLE_TILE sum[i][j] += a[i * a_row] * AT(b + j * V);
    store(p, f, sum, row * p->c_row + column, column, rows, vectors);
}

/* All rows of c, over so many vectors from `column`. */
INLINE void strip(const Product *p, const Finish *f, const float *b, idx b_row, idx column, const int vectors) {
    idx row = 0;
    for (; p->rows - row >= TALLEST && (V == 16 || p->rows - row != 8); row += TALLEST)
        tile(p, f, b, b_row, row, column, TALLEST, vectors);
    for (; p->rows - row >= 4; row += 4) tile(p, f, b, b_row, row, column, 4, vectors);
    for (; row < p->rows; row++) tile(p, f, b, b_row, row, column, 1, vectors);
}

/* One strip, of two vectors unless only one is left. */
static void next_strip(const Product *product, const Finish *finish, const float *b, idx b_row, idx column) {
    const Product p = *product; /* copies, which no store to c can change */
    const Finish f = *finish;
    if (V < 16 || column + 2 * V <= p.width) strip(&p, &f, b, b_row, column, 2);
    else strip(&p, &f, b, b_row, column, 1);
}

/* c[i][j] = the sum over k of a[i][k] b[k][j]. The width is padded. */
INLINE void multiply(Product p, Finish f) {
    for (idx column = 0; column < p.width; column += 2 * V) next_strip(&p, &f, p.b + column, p.b_row, column);
}

/* Row j of b, where the last one stands in for the padding. */
INLINE const float *row_of_b(const Product *p, idx j) { return p->b + (j < p->width ? j : p->width - 1) * p->b_row; }

static void multiply_by_dots(Product p, Finish f) {
    for (idx column = 0; column < PAD(p.width); column += V) {
        const float *b[V];
        UNROLLED for (int j = 0; j < V; j++) b[j] = row_of_b(&p, column + j);
        for (idx row = 0; row < p.rows; row++) {
            vec dots[V] = {{0}};
            for (idx k = 0; column < p.width && k < p.depth; k += V)
                UNROLLED for (int j = 0; j < V; j++) dots[j] += AT(p.a + row * p.a_row + k) * AT(b[j] + k);
            vec sum[1][2] = {{totals(dots)}};
            store(&p, &f, sum, row * p.c_row + column, column, 1, 1);
        }
    }
}

static void multiply_by_turning(Product p, Finish f) {
    float turned[DEEPEST_TURN][2 * V] __attribute__((aligned(64)));
    Product padded = p;
    padded.width = PAD(p.width);
    for (idx column = 0; column < padded.width; column += 2 * V) {
        for (idx half = 0; half < 2 * V; half += V)
            for (idx k = 0; k < p.depth; k += V) {
                vec block[V];
                UNROLLED for (int j = 0; j < V; j++) block[j] = AT(row_of_b(&p, column + half + j) + k);
                transpose(block);
                UNROLLED for (int j = 0; j < V; j++) AT(turned[k + j] + half) = block[j];
            }
        next_strip(&padded, &f, turned[0], 2 * V, column);
    }
}

/* c[i][j] = the sum over k of a[i][k] b[j][k], for rows of a and b that are padded. b has `width` rows, and the
 * padding of c gets values that mean nothing. */
INLINE void multiply_transposed(Product p, Finish f) {
    if (p.rows >= 4 && p.depth <= DEEPEST_TURN) multiply_by_turning(p, f);
    else multiply_by_dots(p, f);
}
