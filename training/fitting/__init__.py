"""The stages that fit the networks. They import torch, and never Faiss."""
