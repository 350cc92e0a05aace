"""The model file: versioned JSON that is checked on loading and never run."""
