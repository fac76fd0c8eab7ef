"""Paints one box: a card, the title of a frame, or a badge."""

from collections.abc import Callable
from functools import lru_cache, partial
from math import ceil

from PySide6.QtCore import QPointF, QRectF, Qt
from PySide6.QtGui import QColor, QImage, QPainter, QPainterPath, QPen

from onnxsmith.layout.cards import (
    CHEVRON,
    HEADER,
    NOTE_INDENT,
    PADDING,
    ROW,
    ROW_GAP,
    ROW_MARGIN,
    STACK_DEPTH,
    Card,
    Face,
)
from onnxsmith.layout.families import Family
from onnxsmith.ui.canvas.style import Colours, faded, fonts
from onnxsmith.ui.document import Badge

RADIUS = 6.0
BLEED = 2
"""Device pixels around the image of a card, for its border."""
BADGE_HEIGHT = 16.0
_KEPT_AT_FULL_SIZE = 800
_TITLE_BASELINE = 17.6
_ROW_BASELINE = 12.0
_NOTE = QColor("#f5cf52")
_PILLS = (Family.INPUT, Family.OUTPUT)
_SYMBOLS = {"error": "×", "warning": "!"}


def radius_of(card: Card) -> float:
    return HEADER / 2 if card.family in _PILLS and not card.opens else RADIUS


def paint_card(painter: QPainter, card: Card, colours: Colours) -> None:
    """With its top left corner at the painter's origin."""
    scheme, radius = colours.families[card.family], radius_of(card)
    whole = QRectF(0.5, 0.5, card.width - 1, card.height - 1 - STACK_DEPTH * card.stacked)
    border = QPen(scheme.border, 1)
    for depth in (STACK_DEPTH, STACK_DEPTH / 2) if card.stacked else ():
        painter.setPen(border)
        painter.setBrush(scheme.header)
        painter.drawRoundedRect(whole.adjusted(depth, depth, -depth, depth), radius, radius)
    if card.family in (Family.MISSING, Family.VALUE):
        border.setDashPattern([4, 3])
    if card.rows:
        painter.setPen(Qt.PenStyle.NoPen)
        painter.setBrush(colours.body)
        painter.drawRoundedRect(whole, radius, radius)
        painter.fillPath(_header(card.width), scheme.header)
    painter.setPen(border)
    painter.setBrush(Qt.BrushStyle.NoBrush if card.rows else scheme.header)
    painter.drawRoundedRect(whole, radius, radius)

    left = (
        PADDING
        if card.rows or card.note
        else (card.width - fonts().measure(card.title, Face.TITLE)) / 2
    )
    if card.opens:
        paint_chevron(painter, QPointF(0, 0), scheme.title, is_open=False)
        left = PADDING + CHEVRON
    painter.setFont(fonts()[Face.TITLE])
    painter.setPen(scheme.title)
    painter.drawText(QPointF(left, _TITLE_BASELINE), card.title)
    painter.setFont(fonts()[Face.ROW])
    if card.note:
        left = card.width - PADDING - fonts().measure(card.note, Face.ROW)
        painter.drawText(QPointF(left, _TITLE_BASELINE), card.note)
    _paint_rows(painter, card, colours)


def _header(width: float) -> QPainterPath:
    path = QPainterPath(QPointF(0.5, HEADER))
    path.arcTo(0.5, 0.5, 2 * RADIUS, 2 * RADIUS, 180, -90)
    path.arcTo(width - 0.5 - 2 * RADIUS, 0.5, 2 * RADIUS, 2 * RADIUS, 90, -90)
    path.lineTo(width - 0.5, HEADER)
    return path


def _paint_rows(painter: QPainter, card: Card, colours: Colours) -> None:
    for number, row in enumerate(card.rows):
        y = HEADER + ROW_MARGIN + number * ROW + _ROW_BASELINE
        # In a module the names of the parts matter most; in a node, the values.
        painter.setPen(colours.text if card.opens else colours.muted)
        painter.drawText(QPointF(PADDING, y), row.label)
        quiet = card.opens or not row.label
        colour = colours.muted if quiet else colours.text
        if row.empty_slot is not None:
            colour = colours.levels["error"]
        painter.setPen(colour if row.graph is None else colours.accent)
        left = card.width - PADDING - fonts().measure(row.text, Face.ROW) if row.label else PADDING
        painter.drawText(QPointF(left + NOTE_INDENT * row.is_note, y), row.text)
        if row.is_note and not (number and card.rows[number - 1].is_note):
            _paint_note_marker(painter, QPointF(left, y - 9))


def _paint_note_marker(painter: QPainter, corner: QPointF) -> None:
    """A sticky note with a folded corner."""
    outline = (0, 0), (10, 0), (10, 6), (6, 10), (0, 10)
    painter.setPen(QPen(_NOTE.darker(150), 1))
    painter.setBrush(_NOTE)
    painter.drawPolygon([corner + QPointF(*point) for point in outline])
    painter.drawPolyline([corner + QPointF(*point) for point in ((10, 6), (6, 6), (6, 10))])


@lru_cache(maxsize=2)
def card_images(colours: Colours, scale: float, ratio: float) -> Callable[[Card], QImage]:
    """Copying an image is far quicker than painting a card. `scale` is in device pixels."""
    most = max(int(_KEPT_AT_FULL_SIZE / scale**2), 16)
    return lru_cache(maxsize=most)(partial(_card_image, colours, scale, ratio))


def _card_image(colours: Colours, scale: float, ratio: float, card: Card) -> QImage:
    width, height = (ceil(side * scale) + 2 * BLEED for side in (card.width, card.height))
    image = QImage(width, height, QImage.Format.Format_ARGB32_Premultiplied)
    image.fill(0)
    with QPainter(image) as painter:
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.translate(BLEED, BLEED)
        painter.scale(scale, scale)
        paint_card(painter, card, colours)
    image.setDevicePixelRatio(ratio)
    return image


def paint_chevron(painter: QPainter, corner: QPointF, colour: QColor, is_open: bool) -> None:
    middle = corner + QPointF(PADDING + 4, HEADER / 2)
    steps = ((-4, -2), (0, 2), (4, -2)) if is_open else ((-2, -4), (2, 0), (-2, 4))
    pen = QPen(colour, 1.6, c=Qt.PenCapStyle.RoundCap, j=Qt.PenJoinStyle.RoundJoin)
    painter.setPen(pen)
    painter.drawPolyline([middle + QPointF(*step) for step in steps])


def paint_frame_title(
    painter: QPainter, card: Card, frame: QRectF, colours: Colours, ground: QColor
) -> None:
    """`ground` is the colour of the frame. It hides the edges that pass behind the text."""
    start = frame.topLeft() + QPointF(PADDING + CHEVRON, _TITLE_BASELINE)
    end = start.x() + fonts().measure(card.title, Face.TITLE)
    ground = faded(ground, 0.88)
    painter.fillRect(
        QRectF(QPointF(start.x(), start.y() - 12), QPointF(end, start.y() + 3)), ground
    )
    paint_chevron(painter, frame.topLeft(), colours.text, is_open=True)
    painter.setFont(fonts()[Face.TITLE])
    painter.drawText(start, card.title)
    totals = card.rows[0].text
    width = fonts().measure(totals, Face.ROW)
    left = frame.right() - PADDING - width
    if left > end + 2 * ROW_GAP:
        painter.fillRect(QRectF(left, start.y() - 10, width, 13), ground)
        painter.setFont(fonts()[Face.ROW])
        painter.setPen(colours.muted)
        painter.drawText(QPointF(left, start.y()), totals)


def paint_badge(painter: QPainter, badge: Badge, start: float, way: int, colours: Colours) -> float:
    """On the x axis from `start`, rightwards or with -1 leftwards. Returns how far it reaches."""
    text = badge.text or _SYMBOLS.get(badge.level, "i")
    face = Face.LABEL if badge.text else Face.TITLE
    width = max(fonts().measure(text, face) + 8, BADGE_HEIGHT)
    rect = QRectF(start, -BADGE_HEIGHT / 2, way * width, BADGE_HEIGHT).normalized()
    radius = 3 if badge.level == "warning" else BADGE_HEIGHT / 2
    painter.setPen(QPen(colours.canvas, 1.5))
    painter.setBrush(colours.levels.get(badge.level, colours.accent))
    painter.drawRoundedRect(rect, radius, radius)
    painter.setFont(fonts()[face])
    painter.drawText(rect, Qt.AlignmentFlag.AlignCenter | Qt.TextFlag.TextDontClip, text)
    return way * width
