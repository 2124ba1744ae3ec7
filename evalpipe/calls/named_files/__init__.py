"""The project's files that the users' code names, and so may read. They are part of what is tested.

Names are taken from the source, and nothing is run. So an id is known before the first call and is the same on every
machine, whether a file is read at import, at a call or by another program. In doubt a file counts: that costs calls,
while a file that is missed would let old outputs pass for new ones.
"""
