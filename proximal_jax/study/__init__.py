"""Files, frames and arrays become one validated, canonical float64 `Study`."""
