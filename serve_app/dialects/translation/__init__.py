"""Translating between dialects.

A request passes through Chat, with a few fields added so that nothing is lost on the way. A reply
passes through blocks, which keep the order that Chat cannot.
"""
