"""Our speed against the usual Transformers recipe, on the same work in the same process."""
