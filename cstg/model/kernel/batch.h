/* A batch: which rows it has, and their values. */

/* SplitMix64, as engine.draws. */
INLINE unsigned long long draw(unsigned long long key, unsigned long long place) {
    unsigned long long bits = key + (place + 1) * 0x9E3779B97F4A7C15ull;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9ull;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBull;
    return bits ^ bits >> 31;
}

/* Makes the batches so many rows long. */
FUNCTION void resize(Work *w, idx rows) {
    w->rows = rows;
    EACH(r, PAD(rows)) FLOATS(present)[r] = r < rows;
    BARRIER;
}

FUNCTION void draw_rows(const Work *w, idx step) {
    const unsigned long long key = w->member->key, count = w->member->train_count;
    const int *train = w->member->train, noise_mask = w->launch->noise_mask;
    int *row = INTS(row), *window = INTS(window);
    EACH(r, w->rows) {
        const unsigned long long bits = draw(key, (unsigned long long)step * w->rows + r);
        row[r] = train[(bits >> 32) * count >> 32];
        window[r] = bits & noise_mask;
    }
    BARRIER;
}

FUNCTION void take_validation_rows(const Work *w, idx start) {
    EACH(r, w->rows) {
        INTS(row)[r] = w->member->validation[start + r];
        INTS(window)[r] = 61u * (start + r) & w->launch->noise_mask;
    }
    BARRIER;
}

/* Copies the rows' standardised values, their targets and their distinct contexts. */
FUNCTION void gather(Work *w) {
    const Launch *s = w->launch;
    const Member *m = w->member;
    const idx q = s->layers[0].inputs, wp = PAD(s->columns), wr = PAD(w->rows);
    const idx unmoved = m->unmoved, table_columns = m->table_columns, y_columns = s->y_columns;
    const int *row = INTS(row), *columns = m->columns, *distinct = INTS(distinct);
    const float clip = s->clip, *centre = m->centre, *scale = m->scale, *table = m->x, *contexts = s->contexts;
    int *context = INTS(context);
    float *x = FLOATS(x), *y = FLOATS(y), *z = FLOATS(z);
    EACH(r, w->rows) context[r] = s->context_of[row[r]];
    for (idx k = 0; k < y_columns; k++) EACH(r, w->rows) y[k * wr + r] = m->y[(long long)row[r] * y_columns + k];
    if (s->loss == COX && y_columns < 4) EACH(r, w->rows) y[3 * wr + r] = -1; /* at risk from before any time */
    EACH_ROW(r, w->rows) {
        const float *source = table + (long long)row[r] * table_columns;
        VECTORS_ACROSS(j, wp) {
            const vec raw = j + V <= unmoved ? AT(source + j) : pick(source, columns + j);
            const vec value = (raw - AT(centre + j)) * AT(scale + j);
            AT(x + r * wp + j) = clamp(only(value == value, value), -clip, clip);
        }
    }
    BARRIER;
    w->contexts = number_contexts(context, w->rows, INTS(slot), INTS(distinct), INTS(repeats), INTS(seen));
    ACROSS(j, q) EACH_ROW(u, w->contexts) z[u * PAD(q) + j] = contexts[(long long)distinct[u] * q + j];
    BARRIER;
}
