"""OpenAI's Responses: requests to and from Chat, and replies to and from blocks."""
