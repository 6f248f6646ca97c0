"""Settings that cut short all that a fit does besides its steps, for tests of plumbing."""

from mechsparse.training import Search

SHORT = Search(frames=256, refit_steps=3, steps=3, path_steps=2)
