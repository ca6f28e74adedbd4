#include <float.h>

/* The bits need IEEE 754 arithmetic, with each operation rounded to its own type. */
#if defined(__FAST_MATH__) || defined(_M_FP_FAST) || defined(__ASSOCIATIVE_MATH__) || \
    defined(__RECIPROCAL_MATH__) || defined(__NO_SIGNED_ZEROS__)
#error "-ffast-math and its parts change the verified bits: compile this file with -fno-fast-math"
#endif
#if defined(__FINITE_MATH_ONLY__) && __FINITE_MATH_ONLY__
#error "-ffinite-math-only changes the verified bits: compile this file with -fno-fast-math"
#endif
#if !defined(FLT_EVAL_METHOD) || (FLT_EVAL_METHOD != 0 && FLT_EVAL_METHOD != 16)
#error "excess precision changes the verified bits: on x86, compile with -msse2 -mfpmath=sse"
#endif
#if FLT_RADIX != 2 || FLT_MANT_DIG != 24 || DBL_MANT_DIG != 53
#error "the verified bits need a float of 32 bits and a double of 64"
#endif
typedef char ef_compile_without_single_precision_constant[sizeof 0.5 == sizeof(double) ? 1 : -1];
#if defined(__clang__) && __clang_major__ >= 12
/* Clang has no macro for the parts of -ffast-math, but under them it refuses the second pragma:
   compile this file with -fno-fast-math. A target that lacks that pragma obeys the last one. */
#pragma clang diagnostic push
#pragma clang diagnostic ignored "-Wignored-pragmas"
#pragma float_control(push)
#pragma float_control(except, on) /* An error here: compile this file with -fno-fast-math. */
#pragma float_control(pop)
#pragma float_control(precise, on)
#pragma clang diagnostic pop
#pragma clang fp reassociate(off)
#endif
