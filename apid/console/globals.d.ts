/** What the API sends and takes. */
type Json = any;

/** Strings and numbers become text, never markup. */
type Child = Node | string | number | false | null | undefined | Child[];

/** What a page is given. */
interface View {
    /** The part of the address that the route leaves open. */
    id: string;
    query: URLSearchParams;
    /** Aborted when the page is left. */
    signal: AbortSignal;
    /** A page sets this to be asked about before it is left. */
    isUnsaved?: () => boolean;
}

/** Of Bootstrap Icons. The build takes in those that are listed here. */
type IconName =
    "arrow-clockwise" | "arrow-counterclockwise" | "bookmark" | "box-arrow-in-right" | "box-arrow-right" |
    "braces" | "building" | "check-circle-fill" | "chevron-left" | "chevron-right" | "circle-half" | "cpu" |
    "diagram-3" | "download" | "envelope-exclamation" | "exclamation-triangle-fill" | "eye" | "files" |
    "funnel" | "gear" | "inbox" | "key" | "lightbulb" | "lightning-charge" | "list" | "pause-fill" |
    "pencil" | "people" | "play-fill" | "plug" | "plus-lg" | "rss" | "send" | "shield-check" |
    "speedometer2" | "trash" | "upload" | "water" | "x-lg";

declare const Chart: any;
declare const dagre: any;

interface JSON {
    rawJSON?(text: string): unknown;
}
