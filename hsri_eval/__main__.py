"""`python -m hsri_eval`, which is how torchrun starts it."""

from hsri_eval.cli import main

main()
