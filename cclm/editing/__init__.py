"""Support for editors: a language server and a Pygments lexer."""
