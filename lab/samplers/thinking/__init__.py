"""Thinking models: where a text's reasoning starts and ends, and the stage that cuts it short."""
