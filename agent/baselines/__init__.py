"""The reports' own learners, to compare with: counted matrices, NMF, DP-ngrams and the hierarchical HMM."""
