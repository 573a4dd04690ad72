"""The R plugin: finds or installs R, runs it in worker processes, and scores with mirt, catR and TAM."""
