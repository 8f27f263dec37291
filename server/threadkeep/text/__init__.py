"""Pure tools for text: tokens, terms, sentences and numerals. The only package that knows a language."""
