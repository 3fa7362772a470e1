"""Knowledge bases in the web app, and botworker's own manual."""
