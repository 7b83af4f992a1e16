"""One reader per file format. Each gives the same thing: named columns of text, with line numbers."""
