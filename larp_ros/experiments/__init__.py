"""The experiments of `larp trial`, with their job runner, metrics and reports."""
