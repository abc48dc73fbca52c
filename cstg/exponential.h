/* For the two samplers. */
#include <stdint.h>

/* exp(a) for a <= 0, in a form that compilers vectorise. The `floor` of a keeps later products from denormals. */
static inline float exp_negative(float a, float floor) {
    a = a < floor ? floor : a;
    union { float real; int32_t bits; } shifted = {a * 1.44269504f + 12582912.f}, power;
    float k = shifted.real - 12582912.f, r = a - k * 0.693359375f + k * 2.12194440e-4f;
    power.bits = (int32_t)((uint32_t)(shifted.bits + 127) << 23);
    return power.real * (1 + r * (1 + r * (1 / 2.f + r * (1 / 6.f + r * (1 / 24.f + r * (1 / 120.f))))));
}
