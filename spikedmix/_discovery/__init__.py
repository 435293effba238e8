"""Which columns matter: markers, which differ between the classes, and signals, which suffice."""
