"""Lists the keys under which a retrieved document may keep its text."""

TEXT_KEYS = ("text", "content", "page_content", "pageContent", "passage", "chunk", "snippet", "body")
