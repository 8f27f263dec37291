"""Routes for import and export."""

from fastapi import APIRouter

router = APIRouter()
