"""DIDO as Scott and Markovitch published it. `docs/classic.md` lists the readings chosen."""
