"""Hoeffding trees, with their leaf statistics and split criteria."""
