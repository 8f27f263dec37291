"""Routes for a conversation's documents."""

from fastapi import APIRouter

router = APIRouter()
