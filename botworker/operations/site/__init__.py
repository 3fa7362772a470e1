"""A site in files: exporting it, and making a site match them."""
