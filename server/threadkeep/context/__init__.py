"""Pure rules with no I/O: counting tokens, sharing out the budget and laying out the prompt."""
