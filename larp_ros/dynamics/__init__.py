"""(state, action, parameters) to the next state, one dynamics model per file."""
