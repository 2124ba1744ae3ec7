"""Where a retrieved document that is an object keeps its text."""

TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "chunk", "snippet", "body")
