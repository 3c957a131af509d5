"""Graphs: conversion, scoring, layout, drawing and file formats."""
