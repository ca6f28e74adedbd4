//! Users' names, as identifiers and in comments.

use crate::error::excerpt;

/// The keywords of C and C++, and what the standard library and compilers define.
const TAKEN: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char class
    compl concept const const_cast consteval constexpr constinit continue decltype default delete do
    double dynamic_cast else enum explicit export extern false float for friend goto if inline int long
    mutable namespace new noexcept not not_eq nullptr operator or or_eq private protected public register
    reinterpret_cast requires restrict return short signed sizeof static static_assert static_cast std
    struct switch template this thread_local throw true try typedef typeid typename typeof union unsigned
    using virtual void volatile while xor xor_eq main linux unix i386 errno assert abort abs alloca
    atexit atof atoi atol bcmp bcopy bsearch bzero calloc clock close div execl execv exit ffs fork
    fprintf fputc fputs free fscanf fwrite getc getchar getenv gets gettext index isalnum isalpha isascii
    isblank iscntrl isdigit isgraph islower isprint ispunct isspace isupper isxdigit labs link llabs
    longjmp malloc memchr memcmp memcpy memmove memset open pipe printf putc putchar puts qsort raise
    rand random read realloc remove rename rindex scanf select setjmp signal sleep snprintf sprintf srand
    sscanf stat stderr stdin stdout strcat strchr strcmp strcpy strlen strncat strncmp strncpy strrchr strspn strstr
    strtod strtol system time tolower toupper
    wait write fpclassify isfinite isnormal NAN INFINITY NULL EOF";
/// Each also has forms that end in `f` and `l`, and may have a complex one that starts with `c`.
const MATHEMATICS: &str = "acos acosh asin asinh atan atan2 atanh cabs carg cbrt ceil cimag conj
    copysign cos cosh creal drem erf erfc exp exp10 exp2 expm1 fabs fdim finite floor fma fmax fmin
    fmod frexp gamma hypot ilogb isinf isnan j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2
    logb lrint lround modf nan nearbyint nextafter pow pow10 remainder remquo rint round roundeven scalb
    scalbln scalbn signbit significand sin sincos sinh sqrt tan tanh tgamma trunc y0 y1 yn";
/// Starts the name of everything that is private to the file.
pub(super) const PRIVATE: &str = "ef_";

/// The name of the function in a file called `stem`: its letters and digits, joined by underscores,
/// after `net_` if C wouldn't take them alone.
pub(crate) fn function_name(stem: &str) -> String {
    let words = stem.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let name = Vec::from_iter(words).join("_");
    let is_in = |list: &str, name: &str| list.split_whitespace().any(|word| word == name);
    let is_mathematics = |name: &str| {
        is_in(MATHEMATICS, name)
            || name.strip_prefix('c').is_some_and(|name| is_in(MATHEMATICS, name))
    };
    let is_taken = is_in(TAKEN, &name)
        || is_mathematics(&name)
        || name.strip_suffix(['f', 'l']).is_some_and(is_mathematics)
        || format!("{name}_").to_lowercase().starts_with(PRIVATE)
        || ["_t", "_MAX", "_MIN", "8_C", "16_C", "32_C", "64_C"]
            .iter()
            .any(|end| name.ends_with(end))
        || ["FLT_", "DBL_", "LDBL_"].iter().any(|start| name.starts_with(start));
    match name.chars().next() {
        None => "net".to_owned(),
        Some(first) if is_taken || first.is_ascii_digit() => format!("net_{name}"),
        Some(_) => name,
    }
}

/// `text` in quotes, without whatever could end a comment, start one, join lines or make a trigraph.
pub(super) fn in_comment(text: &str) -> String {
    let is_safe = |c: char| c == ' ' || (c.is_ascii_graphic() && !"*?\\\"$".contains(c));
    format!("\"{}\"", excerpt(text, 60).replace(|c| !is_safe(c), "_"))
}
