/* Numbers as text, for outputs with millions of them. */
#ifndef IO_DIGITS_H
#define IO_DIGITS_H

enum { DIGITS_ROOM = 48 };

/* Writes what "%.17g" does in the C locale, ten times as fast, and returns where that ends. It may use
 * DIGITS_ROOM bytes. */
char *digits_print(char *text, double number);

#endif
