"""Where rows live. A source answers questions about its rows in coefficient-sized messages."""
