"""Pure rules with no I/O: sharing out the budget, and laying out the prompt."""
