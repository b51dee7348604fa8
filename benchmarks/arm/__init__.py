"""Emulated ARM cores, and the cycles that LLVM's models of them give for what was executed."""
