"""One model of a conversation, in OpenAI's chat form, and the readers of every provider's spelling of one."""
