"""Steps that each set marks on a graph and record why. A later step never overrules an earlier one."""
