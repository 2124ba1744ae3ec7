  atmosphere:
    question: How many things does the text name that a guest would see, hear or smell there?
    anchors:
      flat: It names none. Praise such as "magical" names nothing.
      some: It names exactly one.
      rich: It names two or more.
