"""Tests over participants."""
