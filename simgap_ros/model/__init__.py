"""The arm as data: loading, coefficients, regressor, null space and write-back."""
