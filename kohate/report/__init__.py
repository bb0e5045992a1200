"""Self-contained HTML pages: no scripts, no outside resources, and charts as inline SVG."""
