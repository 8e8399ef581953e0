"""The peers' side of each pair. These modules run in the peers' environment, which has no Plantcast."""
