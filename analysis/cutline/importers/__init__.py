"""Users' files in, validated SQL out. `importing` has the functions to call, and `pipeline` takes the steps in order.

`sources` copies what is no local file. `loading` stages a file as columns of text, through `formats`.
`mapping` gives those their roles, through `columns`.
`reading` validates them and returns one SELECT for each stored table, through `rows`. `joining` stores the rows beside
a workspace's, and `checks` refuses what would read without an error and still give a wrong figure.
"""
