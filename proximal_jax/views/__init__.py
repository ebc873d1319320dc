"""Ways of showing a result. Nothing here does statistics."""
