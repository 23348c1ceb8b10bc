"""Each module here is one table in the docs, and is found by its presence.

It defines `measure(data: Data)`, which yields a `Row` for each figure and a string for each note
under the table, or raises `Skip`. Its table goes between `<!-- benchmark: NAME -->` and
`<!-- end -->` on whichever page of the docs has those lines.
"""
