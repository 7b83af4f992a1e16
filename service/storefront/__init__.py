"""The demo shop's web site, which knows polyrec only through /polyrec.js."""
