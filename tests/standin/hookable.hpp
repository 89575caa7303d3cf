// UCX hooks the calls that allocate and free by moving their first instructions elsewhere, and
// knows only a few kinds of instruction. HOOKABLE, before a call's definition, starts the call with
// some that it knows, whatever the compiler would have chosen.
#pragma once

// cuda.h turns a name into its versioned symbol on the way to HOOKABLE_SYMBOL.
#define HOOKABLE(name) HOOKABLE_SYMBOL(name)

#ifdef __x86_64__
// NOLINTBEGIN(bugprone-macro-parentheses): the argument is a name to declare
#define HOOKABLE_SYMBOL(symbol)                                                       \
  extern "C" decltype(symbol) symbol asm("standin_body_" #symbol);                    \
  asm(".pushsection .text; .globl " #symbol "; .type " #symbol ", @function;" #symbol \
      ":"                                                                             \
      ".rept 4; mov $0, %eax; .endr; jmp standin_body_" #symbol                       \
      "@PLT;"                                                                         \
      ".size " #symbol ", . - " #symbol "; .popsection")
// NOLINTEND(bugprone-macro-parentheses)
#else
#define HOOKABLE_SYMBOL(symbol) static_assert(true)
#endif
