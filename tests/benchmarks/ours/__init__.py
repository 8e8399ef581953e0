"""Our side of each pair. These modules run in processes of their own."""
