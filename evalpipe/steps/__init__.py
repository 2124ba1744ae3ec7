"""One plain function per asset: find what is missing, load, apply the rules, save."""
