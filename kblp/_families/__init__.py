"""What it costs to miss a row: losses and likelihoods."""
