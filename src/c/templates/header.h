#ifndef $NAME_H_INCLUDED
#define $NAME_H_INCLUDED

#include <stdint.h>

#define $NAME_INPUTS $inputs
#define $NAME_OUTPUTS $outputs

#ifdef __cplusplus
extern "C" {
#endif

$declarations
#ifdef __cplusplus
}
#endif

#endif
