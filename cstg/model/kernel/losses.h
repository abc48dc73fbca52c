/* The losses: their gradients at the output, a vector of rows at a time, and their values row by row. */

INLINE float softplus(float a) { return fmaxf(a, 0) + log1pf(expf(-fabsf(a))); }

/* Replaces each exposure by the log odds of the negative binomial, less the network's part in them. */
FUNCTION void fix_log_odds(const Work *w) {
    float *exposure = FLOATS(y) + PAD(w->rows);
    EACH(r, w->rows) exposure[r] = w->member->y_centre + logf(w->member->dispersion * exposure[r]);
    BARRIER;
}

/* How far a row is at risk at an event in its stratum: once it has entered, 1 if it outlasts the event, and a half if
 * they tie. */
INLINE vec at_risk(vec entry, vec time, vec event_time) {
    return only(entry < event_time, only(time > event_time, splat(0.5f)) + only(time >= event_time, splat(0.5f)));
}

/* Each row's risk, and the jump of the baseline hazard at its event, among the rows of the batch. */
FUNCTION void estimate_hazards(const Work *w) {
    const idx rows = w->rows, wr = PAD(rows);
    const float *out = OUT(w->launch->last), *time = FLOATS(y), *event = time + wr, *stratum = event + wr;
    const float *entry = stratum + wr;
    float *risk = FLOATS(risk), *hazard = FLOATS(hazard), top = out[0];
    for (idx r = 1; r < rows; r++) top = out[r] > top ? out[r] : top;
    EACH_VECTOR(r, wr) AT(risk + r) = bounded_exp(AT(out + r) - top);
    BARRIER;
    EACH_VECTOR(r, wr) {
        vec exposed = AT(risk + r) / 2;
        for (idx other = 0; other < rows; other++)
            exposed += risk[other] * only(AT(stratum + r) == stratum[other],
                                          at_risk(splat(entry[other]), splat(time[other]), AT(time + r)));
        AT(hazard + r) = AT(event + r) / exposed;
    }
    BARRIER;
}

/* What both the gradient and the value of the loss need. */
FUNCTION void prepare_loss(const Work *w) {
    if (w->launch->loss == COUNT) fix_log_odds(w);
    if (w->launch->loss == COX) estimate_hazards(w);
}

/* The slope of the partial likelihood in the log hazards of the rows from r on. */
INLINE vec cox_slope(const Work *w, idx r) {
    const idx wr = PAD(w->rows);
    const float *time = FLOATS(y), *event = time + wr, *stratum = event + wr, *entry = stratum + wr;
    const float *hazard = FLOATS(hazard);
    vec met = AT(hazard + r) / 2;
    for (idx other = 0; other < w->rows; other++)
        met += hazard[other] * only(AT(stratum + r) == stratum[other],
                                    at_risk(AT(entry + r), AT(time + r), splat(time[other])));
    return 2 * (AT(FLOATS(risk) + r) * met - AT(event + r));
}

/* Writes `share` times the slopes of the cross-entropy in all the classes' logits, for the rows from r on. */
INLINE void class_slopes(const Work *w, idx r, vec share) {
    const idx classes = w->launch->classes, wr = PAD(w->rows);
    const float *out = OUT(w->launch->last) + r;
    float *d = D_OUT(w->launch->last) + r;
    vec top = AT(out), norm = splat(0), y = AT(FLOATS(y) + r);
    for (idx o = 1; o < classes; o++) top = at_least(top, AT(out + o * wr));
    for (idx o = 0; o < classes; o++) norm += AT(d + o * wr) = bounded_exp(AT(out + o * wr) - top);
    for (idx o = 0; o < classes; o++) AT(d + o * wr) = (AT(d + o * wr) / norm - only(y == (float)o, splat(1))) * share;
}

/* The slope of the loss in a single output, for the rows from r on. */
INLINE vec slope(const Work *w, idx r) {
    const Member *m = w->member;
    const vec out = AT(OUT(w->launch->last) + r), y = AT(FLOATS(y) + r);
    if (w->launch->loss == COX) return cox_slope(w, r);
    if (w->launch->loss == COUNT) {
        const vec odds = bounded_exp(out / m->y_scale + AT(FLOATS(y) + PAD(w->rows) + r));
        return 2 * (odds / m->dispersion - y) / (1 + odds) / m->y_scale;
    }
    const vec target = (y - m->y_centre) * m->y_scale;
    return w->launch->classes ? sigmoid(out) - target : 2 * (out - target);
}

/* Writes the gradient of the batch's mean loss at the output. Its padding is 0. */
FUNCTION void differentiate_loss(const Work *w) {
    const float each = 1.f / w->rows;
    EACH_VECTOR(r, PAD(w->rows)) {
        const vec share = AT(FLOATS(present) + r) * each;
        if (w->launch->classes > 2) class_slopes(w, r, share);
        else AT(D_OUT(w->launch->last) + r) = only(share > 0, slope(w, r) * share);
    }
    BARRIER;
}

FUNCTION float loss_of_row(const Work *w, idx r) {
    const Member *m = w->member;
    const idx classes = w->launch->classes, wr = PAD(w->rows);
    const float *out = OUT(w->launch->last) + r, *y = FLOATS(y) + r;
    if (w->launch->loss == COX) return y[wr] ? -2 * logf(FLOATS(hazard)[r] * FLOATS(risk)[r]) : 0;
    if (w->launch->loss == COUNT) {
        const float log_odds = out[0] / m->y_scale + y[wr];
        return 2 * (y[0] * softplus(-log_odds) + softplus(log_odds) / m->dispersion);
    }
    const float target = (y[0] - m->y_centre) * m->y_scale;
    if (classes == 0) return (out[0] - target) * (out[0] - target);
    if (classes == 2) return softplus(out[0]) - out[0] * target;
    float top = out[0], norm = 0;
    for (idx o = 1; o < classes; o++) top = fmaxf(top, out[o * wr]);
    for (idx o = 0; o < classes; o++) norm += expf(out[o * wr] - top);
    return logf(norm) + top - out[(idx)y[0] * wr];
}

/* The expected cost of the gates that the noise leaves open in context u. */
FUNCTION float cost_of_context(const Work *w, idx u) {
    const Launch *s = w->launch;
    const float *mu = OUT(s->gate) + u * PAD(s->gates);
    float cost = 0;
    for (idx j = 0; j < s->gates; j++) cost += w->member->costs[j] * 0.5f * erfcf(-mu[j] * 0.70710678f / s->sigma);
    return cost;
}
